//! A channel's WebSocket, from just after its upgrade.

use outwarden_rules::Channel;

use super::frames::{self, DataMessage, Frames, Step};
use super::{InboundEvent, Lost};
use crate::channels;
use crate::chat::{LinkRewriter, SocketProtocol};
use crate::limits::MAX_PAYLOAD_BYTES;

pub struct Socket {
    protocol: Box<dyn SocketProtocol>,
    /// None once the stream cannot be parsed.
    from_channel: Option<Frames>,
    /// Gone once the protocol has seen enough, such as the client's sign-in.
    from_client: Option<Frames>,
    readable: Option<bool>,
    /// Present while a link may still come. Each message is then held until it is whole.
    rewriter: Option<Box<LinkRewriter>>,
    held: Vec<u8>,
}

impl Socket {
    /// Nothing if the `query` of its URL asks for a form that cannot be read.
    pub fn new(channel: Channel, query: &str, rewriter: Option<Box<LinkRewriter>>) -> Option<Self> {
        let protocol = channels::of(channel)?.socket?(query)?;
        Some(Self {
            rewriter: rewriter.filter(|_| protocol.awaited_link().is_some()),
            protocol,
            from_channel: Some(Frames::default()),
            from_client: Some(Frames::default()),
            readable: None,
            held: Vec::new(),
        })
    }

    /// Looks at what the client sends.
    pub fn send(&mut self, mut chunk: &[u8]) {
        while let Some(frames) = self.from_client.as_mut().filter(|_| !chunk.is_empty()) {
            match frames.step(&mut chunk) {
                Ok(Step::Completed(message)) if self.protocol.client_sent(&message.payload) => {}
                Ok(Step::Control | Step::Partial) => {}
                Ok(Step::Completed(_)) | Err(Lost) => self.from_client = None,
            }
        }
    }

    /// Reads what the channel sends, and adds to `output` what the client is to get.
    pub fn receive(&mut self, mut chunk: &[u8], output: &mut Vec<u8>) -> Vec<InboundEvent> {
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

    /// Passes on the bytes that are held back, such as the start of an unfinished message.
    pub fn flush(&mut self, output: &mut Vec<u8>) {
        output.extend(std::mem::take(&mut self.held));
    }

    fn follow(
        &mut self,
        step: Result<Step, Lost>,
        taken: &[u8],
        output: &mut Vec<u8>,
        events: &mut Vec<InboundEvent>,
    ) -> Result<(), Lost> {
        if self.rewriter.is_none() || matches!(step, Ok(Step::Control)) {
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

    fn complete(
        &mut self,
        message: DataMessage,
        events: &mut Vec<InboundEvent>,
    ) -> Result<(), Lost> {
        let payload = match message.is_binary {
            true => self.protocol.inflate(message.payload.into()).map_err(|_| Lost)?,
            false => Some(message.payload.into()),
        };
        let Some(json) = payload else { return Ok(()) };
        if let Some((link, rewriter)) = self.protocol.awaited_link().zip(self.rewriter.as_ref())
            && let Some(replaced) = link.replace_in(&json, rewriter)
        {
            self.held = frames::frame(frames::TEXT, &replaced, None);
        }
        let read = self.protocol.read(&json);
        self.rewriter.take_if(|_| self.protocol.awaited_link().is_none());
        self.note(read.is_ok(), events);
        events.extend(read.ok().flatten().map(Box::new).map(InboundEvent::Message));
        Ok(())
    }

    fn note(&mut self, readable: bool, events: &mut Vec<InboundEvent>) {
        if self.readable.replace(readable) != Some(readable) {
            events.push(InboundEvent::Readable(readable));
        }
    }
}
