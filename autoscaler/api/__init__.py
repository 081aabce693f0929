"""The custom resources, as pydantic models from which their schemas are generated."""
