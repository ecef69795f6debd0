"""Live services: Bluesky's Jetstream, Mastodon's stream and X's filtered stream."""
