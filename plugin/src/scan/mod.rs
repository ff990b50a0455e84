//! Finds the images in rendered text.
