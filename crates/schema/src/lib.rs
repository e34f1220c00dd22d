//! The API's methods and messages.
