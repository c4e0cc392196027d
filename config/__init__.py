"""Settings: pydantic models, YAML loading, units and the bundled configs."""
