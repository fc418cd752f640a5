//! What `make test-all` adds.

mod checks;
mod converge;
mod faults;
mod interruptions;
mod join_by_token;
mod later_life;
mod messy_hosts;
mod reaching_hosts;
mod several_masters;
mod speed;
