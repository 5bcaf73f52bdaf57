// Panics in the way that its argument names.
use std::hint::black_box;

#[inline(never)]
fn pick(values: &[u32], index: usize) -> u32 {
    values[index]
}

#[inline(never)]
fn refuse() {
    panic!("no such shelf"); // at: refuse
}

fn main() {
    match std::env::args().nth(1).as_deref() {
        Some("index") => drop(black_box(pick(black_box(&[1, 2, 3]), black_box(7)))),
        Some("literal") => refuse(),
        Some("number") => std::panic::panic_any(5u8),
        Some("hoard") => drop(black_box(vec![1u8; black_box(1 << 60)])),
        Some("caught") if std::panic::catch_unwind(refuse).is_ok() => {}
        _ => std::process::abort(),
    }
}
