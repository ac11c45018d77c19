use snapbus::{Event, OnGap, Reader, Writer};

fn main() -> snapbus::Result<()> {
    let writer = Writer::open(None, Default::default())?;
    let price = writer.declare("price/tea", Default::default())?;
    price.publish(&1.5)?;

    let reader = Reader::open(None)?;
    let mut feed = reader.feed(&["price/*"], OnGap::Report, Default::default())?;
    price.publish(&2.5)?;

    for commit in feed.commits().take(2) {
        for event in commit?.events {
            match event {
                Event::Put(put) => println!("{} is {}", put.key(), put.value::<f64>()?),
                Event::Gap(gap) => println!("{gap}"),
                _ => {}
            }
        }
    }
    Ok(())
}
