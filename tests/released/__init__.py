"""What version 0.1.0 promised to its users. README.md says how these tests work."""
