"""The second reader: a language model behind an OpenAI-compatible endpoint.

`client` and `calls` put any `Question` to it within a budget. `rubric` is the question of
sarcasm, and `grading` chooses the posts and applies their grades.
"""
