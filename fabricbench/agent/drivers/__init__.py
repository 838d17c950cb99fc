"""The bundled drivers. registry/bundled.py says what each builds, and in what order."""
