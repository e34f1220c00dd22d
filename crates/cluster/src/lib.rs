//! Requests, discovery and watches for one API server.
