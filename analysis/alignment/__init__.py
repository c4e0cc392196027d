"""Where a beam is and how well it sits on the sorter, from single sources."""
