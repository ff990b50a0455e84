//! A server's memory, as the kernel counts it.

use crate::process::Service;

pub fn resident_bytes(server: &Service) -> u64 {
    status(server, "VmRSS:")
}

pub fn peak_bytes(server: &Service) -> u64 {
    status(server, "VmHWM:")
}

fn status(server: &Service, field: &str) -> u64 {
    let path = format!("/proc/{}/status", server.pid().expect("the server runs"));
    let status = std::fs::read_to_string(path).expect("the kernel describes the process");
    let kibibytes = status.lines().find_map(|line| {
        line.strip_prefix(field)?
            .strip_suffix("kB")?
            .trim()
            .parse::<u64>()
            .ok()
    });
    kibibytes.expect("the status has the field") * 1024
}
