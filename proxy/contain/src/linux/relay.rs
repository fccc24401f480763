//! Copies between the command's end of a connection and the host's.

use std::io;

use tokio::io::{AsyncWriteExt, copy};
use tokio::net::TcpStream;

/// `sending` is dropped once all that the command wrote has been passed on.
pub(super) async fn relay(
    mut inside: TcpStream,
    mut outside: TcpStream,
    sending: impl Send,
) -> io::Result<()> {
    inside.set_nodelay(true).and(outside.set_nodelay(true))?;
    let (mut from_inside, mut to_inside) = inside.split();
    let (mut from_outside, mut to_outside) = outside.split();
    let up = async {
        let _sending = sending;
        // Whichever side failed, the other direction finds out.
        let _ = copy(&mut from_inside, &mut to_outside).await;
        let _ = to_outside.shutdown().await;
        Ok(())
    };
    let down = async {
        match copy(&mut from_outside, &mut to_inside).await {
            Err(reset) if to_inside.peer_addr().is_ok() => Err(reset),
            _ => to_inside.shutdown().await.or(Ok(())),
        }
    };
    match tokio::try_join!(up, down) {
        Ok(_) => Ok(()),
        // Or an answer that was cut off would look whole.
        Err(_) => inside.set_zero_linger(),
    }
}
