"""Windows, change detection, and the scene so far."""
