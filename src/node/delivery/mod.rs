//! Getting programs, images and the user's files onto a host.

pub mod downloads;
pub mod image_archives;
pub mod images;
pub mod relay;
pub mod user_files;
