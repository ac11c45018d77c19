// As messages.cpp.

fn relay<T: snapbus::Value + Clone>(name: &str, frame: fn(&mut T) -> &mut String) {
    let folders: Vec<_> = std::env::args().collect();
    let reader = snapbus::Reader::open(None).unwrap();
    let mut key = reader.key::<T>(&format!("{}/{name}", folders[1])).unwrap();
    let mut message = key.read().unwrap().unwrap().clone();
    frame(&mut message).push('+');
    let writer = snapbus::Writer::connect(None, Default::default()).unwrap();
    let target = format!("{}/{name}", folders[2]);
    writer
        .declare::<T>(&target, Default::default())
        .unwrap()
        .publish(&message)
        .unwrap();
    writer.flush().unwrap();
}

fn main() {
    relay::<JointState>("JointState", |it| &mut it.header.frame_id);
    relay::<Path>("Path", |it| &mut it.header.frame_id);
    relay::<DiagnosticArray>("DiagnosticArray", |it| &mut it.header.frame_id);
}
