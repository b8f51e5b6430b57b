"""The model answers to the lessons' exercises, one file for each lesson.

An answer has the name of the starter that it replaces. Where the exercise is not a kernel,
``grade`` marks a student's function against the answer.
"""
