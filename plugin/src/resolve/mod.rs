//! Answers questions with pins.
