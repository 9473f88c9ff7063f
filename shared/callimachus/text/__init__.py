"""Pure functions over text: redaction, the frame around notes for a model, words and dates."""
