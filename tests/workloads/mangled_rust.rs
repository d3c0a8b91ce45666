//! Spins in a Rust function whose symbol is mangled. workload.h describes the rounds.

use std::time::{Duration, Instant};

mod geometry {
    #[inline(never)]
    pub fn refine(deadline: std::time::Instant) -> u64 {
        let mut steps = 0;
        while std::time::Instant::now() < deadline {
            steps += 1;
        }
        steps
    }
}

fn main() {
    println!("ready");
    for line in std::io::stdin().lines() {
        let round = Duration::from_secs_f64(line.unwrap().parse().unwrap());
        println!("steps={}", geometry::refine(Instant::now() + round));
    }
}
