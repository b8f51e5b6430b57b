"""Teaching by stepping: explanations, the stepper, exercises and the lessons."""
