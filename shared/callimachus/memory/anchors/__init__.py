"""The code that a fact names, and whether that code is still as it was. Hooks may import only `verdicts`."""
