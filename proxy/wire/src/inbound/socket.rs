//! A Discord gateway or a Slack Socket Mode connection, from just after its upgrade.

use outwarden_rules::{Channel, Inbound};

use super::frames::{self, Frames, Message, Step};
use super::inflate::Inflater;
use super::links::{Link, Relink};
use super::{Event, Lost, MAX_PAYLOAD_BYTES, discord, slack};

pub struct Socket {
    channel: Channel,
    /// Gone once the stream is lost.
    from_channel: Option<Frames>,
    /// Read only until the client has signed in, which tells the account.
    from_client: Option<Frames>,
    inflater: Inflater,
    account: String,
    readable: Option<bool>,
    /// Present while a link may still come. Each message is then held until it is whole.
    relink: Option<Box<Relink>>,
    held: Vec<u8>,
}

impl Socket {
    /// Nothing if the `query` of its URL asks for a form that cannot be read.
    pub fn new(channel: Channel, query: &str, relink: Option<Box<Relink>>) -> Option<Self> {
        let option = |name: &str| {
            query.split('&').find_map(|pair| pair.strip_prefix(name)?.strip_prefix('='))
        };
        if option("encoding").is_some_and(|encoding| encoding != "json") {
            return None;
        }
        let inflater = Inflater::named(option("compress"))?;
        Some(Self {
            channel,
            from_channel: Some(Frames::default()),
            from_client: (channel == Channel::Discord).then(Frames::default),
            // In a compressed stream, later messages refer back to the very bytes of earlier ones.
            relink: relink.filter(|_| matches!(inflater, Inflater::Alone)),
            inflater,
            account: String::new(),
            readable: None,
            held: Vec::new(),
        })
    }

    /// Looks at what the client sends.
    pub fn send(&mut self, mut chunk: &[u8]) {
        while let Some(frames) = self.from_client.as_mut().filter(|_| !chunk.is_empty()) {
            match frames.step(&mut chunk) {
                Ok(Step::Completed(message)) => {
                    let payload = serde_json::from_slice::<discord::Payload>(&message.payload);
                    if let Some(account) = payload.ok().and_then(|payload| payload.account()) {
                        (self.account, self.from_client) = (account, None);
                    }
                }
                Ok(Step::Control | Step::Partial) => {}
                Err(Lost) => self.from_client = None,
            }
        }
    }

    /// Reads what the channel sends, and adds to `output` what the client is to get.
    pub fn receive(&mut self, mut chunk: &[u8], output: &mut Vec<u8>) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(frames) = self.from_channel.as_mut().filter(|_| !chunk.is_empty()) {
            let before = chunk;
            let step = frames.step(&mut chunk);
            let taken = &before[..before.len() - chunk.len()];
            if self.follow(step, taken, output, &mut events).is_err() {
                self.from_channel = None;
                self.note(false, &mut events);
                self.flush(output);
            }
        }
        output.extend_from_slice(chunk);
        events
    }

    /// Gives up the start of a message that will never be whole.
    pub fn flush(&mut self, output: &mut Vec<u8>) {
        output.extend(std::mem::take(&mut self.held));
    }

    fn follow(
        &mut self,
        step: Result<Step, Lost>,
        taken: &[u8],
        output: &mut Vec<u8>,
        events: &mut Vec<Event>,
    ) -> Result<(), Lost> {
        if self.relink.is_none() || matches!(step, Ok(Step::Control)) {
            output.extend_from_slice(taken);
        } else {
            self.held.extend_from_slice(taken);
        }
        match step? {
            Step::Completed(message) => {
                self.complete(message, events)?;
                self.flush(output);
            }
            _ if self.held.len() > MAX_PAYLOAD_BYTES => return Err(Lost),
            Step::Control | Step::Partial => {}
        }
        Ok(())
    }

    fn complete(&mut self, message: Message, events: &mut Vec<Event>) -> Result<(), Lost> {
        let payload = match message.is_binary {
            true => self.inflater.inflate(message.payload.into())?,
            false => Some(message.payload.into()),
        };
        if let Some(payload) = payload {
            let read = self.read(&payload);
            self.note(read.is_ok(), events);
            events.extend(read.ok().flatten().map(Box::new).map(Event::Message));
        }
        Ok(())
    }

    fn read(&mut self, json: &[u8]) -> serde_json::Result<Option<Inbound>> {
        if self.channel == Channel::Slack {
            self.replace(Link::SlackResponse, json);
            return Ok(slack::inbound(&serde_json::from_slice(json)?));
        }
        let payload: discord::Payload = serde_json::from_slice(json)?;
        if payload.is_ready() {
            self.replace(Link::DiscordGateway, json);
        }
        if payload.is_ready() || payload.is_resumed() {
            self.relink = None;
        }
        Ok(payload.inbound(&self.account))
    }

    fn replace(&mut self, link: Link, json: &[u8]) {
        if let Some(json) = self.relink.as_ref().and_then(|relink| link.replace_in(json, relink)) {
            self.held = frames::text_frame(&json);
        }
    }

    fn note(&mut self, readable: bool, events: &mut Vec<Event>) {
        if self.readable.replace(readable) != Some(readable) {
            events.push(Event::Readable(readable));
        }
    }
}
