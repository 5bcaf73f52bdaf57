// Threads wait on channels while the main one panics inside a sort, or at once with "early".
use std::collections::BTreeMap;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

fn main() {
    assert!(std::env::args().all(|word| word != "early"));
    let senders: Vec<_> = (0..8)
        .map(|_| {
            let (sender, receiver) = mpsc::channel::<String>();
            thread::spawn(move || receiver.iter().map(|text| text.len()).sum::<usize>());
            sender
        })
        .collect();
    thread::sleep(Duration::from_millis(200));
    let prices: BTreeMap<u32, u32> = (0..500).map(|item| (item, item * 7 % 31)).collect();
    let mut items: Vec<u32> = (0..=500).collect();
    items.sort_by_key(|item| prices[item]);
    senders[0].send(format!("{items:?}")).unwrap();
}
