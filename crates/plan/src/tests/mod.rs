mod annotations;
mod cluster;
mod deletion;
mod driver;
mod hooks;
mod operation;
mod simulation;
mod waves;
