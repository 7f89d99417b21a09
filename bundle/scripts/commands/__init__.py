"""What each subcommand does. A module here is imported only when its command runs."""
