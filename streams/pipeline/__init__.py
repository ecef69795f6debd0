"""The steps that every post takes: intake, linking, scoring and storing."""
