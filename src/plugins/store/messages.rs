//! A subscription whose messages are read one at a time.

use tokio::sync::mpsc;

use crate::plugins::Error;
use crate::plugins::broker::{BrokerEvent, Subscribers, Subscription};

#[cfg_attr(not(feature = "mqtt"), expect(dead_code))]
pub struct Message {
    pub topic: String,
    pub payload: String,
    pub retained: bool,
}

pub struct Messages<'a> {
    _subscription: Subscription<'a>,
    /// `None` is the server's confirmation.
    inbox: mpsc::UnboundedReceiver<Result<Option<Message>, Error>>,
}

impl<'a> Messages<'a> {
    /// Returns once no message can be missed.
    pub async fn subscribe(subscribers: &'a Subscribers, filter: &str) -> Result<Self, Error> {
        let (post, mut inbox) = mpsc::unbounded_channel();
        let listener = move |event: BrokerEvent<'_>| {
            let _ = post.send(match event {
                BrokerEvent::Up => Ok(None),
                BrokerEvent::Down(why) => Err(why.clone()),
                BrokerEvent::TooLarge => return,
                BrokerEvent::Message { topic, payload, retained } => {
                    let payload = String::from_utf8_lossy(payload).into_owned();
                    Ok(Some(Message { topic: topic.to_owned(), payload, retained }))
                }
            });
        };
        let subscription = subscribers.add(filter, Box::new(listener));
        inbox.recv().await.transpose()?;
        Ok(Self { _subscription: subscription, inbox })
    }

    pub async fn next(&mut self) -> Result<Message, Error> {
        let message = self.inbox.recv().await.transpose()?.flatten();
        message.ok_or_else(|| Error::new("the subscription has ended"))
    }
}
