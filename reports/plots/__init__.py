"""What each plot shows, said once, for both the dashboard and the files to draw."""
