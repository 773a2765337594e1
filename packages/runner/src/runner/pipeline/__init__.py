"""A project's stages, as dvc.yaml runs them, and making a new project."""
