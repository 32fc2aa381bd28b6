//! A socket that gives up on a client who stops taking its answer.

use std::{
    io::{self, IoSlice},
    pin::Pin,
    task::{Context, Poll, ready},
    time::Duration,
};

use tokio::{
    io::{AsyncRead, AsyncWrite, ReadBuf},
    net::TcpStream,
    time::{Sleep, sleep},
};

/// How long a closing connection goes on reading.
const LINGER: Duration = Duration::from_secs(2);

pub struct Connection {
    socket: TcpStream,
    timeout: Duration,
    stalled: Option<Pin<Box<Sleep>>>,
    lingering: Option<Pin<Box<Sleep>>>,
}

impl Connection {
    pub fn new(socket: TcpStream, timeout: Duration) -> Self {
        let _ = socket.set_nodelay(true);
        Self { socket, timeout, stalled: None, lingering: None }
    }
}

impl AsyncRead for Connection {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, into: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_read(task, into)
    }
}

impl AsyncWrite for Connection {
    fn poll_write(self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        self.poll_write_vectored(task, &[IoSlice::new(bytes)])
    }

    fn poll_write_vectored(
        mut self: Pin<&mut Self>,
        task: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        if let Poll::Ready(written) = Pin::new(&mut self.socket).poll_write_vectored(task, parts) {
            self.stalled = None;
            return Poll::Ready(written);
        }
        let timeout = self.timeout;
        ready!(self.stalled.get_or_insert_with(|| Box::pin(sleep(timeout))).as_mut().poll(task));
        Poll::Ready(Err(io::ErrorKind::TimedOut.into()))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(task)
    }

    /// Closing over unread bytes resets the connection, and a client that is still sending would miss its 413.
    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        if self.lingering.is_none() {
            ready!(Pin::new(&mut self.socket).poll_shutdown(task))?;
        }
        let mut unwanted = [0; 16 << 10];
        while self.lingering.get_or_insert_with(|| Box::pin(sleep(LINGER))).as_mut().poll(task).is_pending() {
            let mut unwanted = ReadBuf::new(&mut unwanted);
            if ready!(Pin::new(&mut self.socket).poll_read(task, &mut unwanted)).is_err()
                || unwanted.filled().is_empty()
            {
                break;
            }
        }
        Poll::Ready(Ok(()))
    }
}
