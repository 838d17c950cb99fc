"""The bundled operations. Those that name the same area make one test, and share its builds."""
