//! What `make test-all` adds.

mod addons;
mod ceph;
mod checks;
mod converge;
mod faults;
mod interruptions;
mod join_by_token;
mod later_life;
mod messy_hosts;
mod offline;
mod reaching_hosts;
mod several_masters;
mod speed;
