"""2D-TAN and MS-2D-TAN, models that find a moment in a video."""
