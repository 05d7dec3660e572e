"""Looking for failures with a battery, and making each one useful: reproducible, small, and with advice."""
