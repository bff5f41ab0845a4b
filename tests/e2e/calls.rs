//! A call through the library: its catalog, its limits and the instance that it runs on.

mod admission;
mod approval;
mod catalog;
mod context;
mod exclusive;
mod instances;
mod limits;
mod model_apis;
mod parallel;
mod programs;
mod providers;
mod read_only;
mod resident;
mod sessions;
mod typed;
mod users;
