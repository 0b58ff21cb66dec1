//! Reads a child's output in batches. The engine writes a line at a time, and waking for each costs more than reading it.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use futures::{AsyncBufRead, AsyncBufReadExt, AsyncReadExt, StreamExt, TryStreamExt, stream};
use tokio::net::unix::pipe::Receiver;
use tokio::sync::watch;

const LONGEST_LINE: u64 = 16 << 20;
const BATCH_BYTES: usize = 64 << 10;
/// The smallest pipe of any system. A writer that has put this much in may be waiting for room, so it gets no pause.
const FULL_BYTES: usize = 16 << 10;
const GATHERING_TIME: Duration = Duration::from_millis(10);

/// Lets another task wait until all that a child has written so far has been passed on.
#[derive(Default)]
pub struct Drain {
    asked: watch::Sender<u64>,
    served: watch::Sender<u64>,
}

impl Drain {
    pub async fn wait(&self) {
        self.asked.send_modify(|ticket| *ticket += 1);
        let ticket = *self.asked.borrow();
        let _ = self.served.subscribe().wait_for(|served| *served >= ticket).await;
    }

    /// With no pause, since someone may be waiting for the next line.
    pub(crate) async fn read_lines(&self, pipe: OwnedFd, on_line: impl Fn(&str)) -> io::Result<()> {
        // A batch is asked for only when the lines of the last have been passed on.
        let batches = stream::try_unfold(Receiver::from_owned_fd(pipe)?, |mut pipe| async move {
            let (mut asked, mut batch) = (self.asked.subscribe(), Vec::with_capacity(BATCH_BYTES));
            loop {
                let ticket = *asked.borrow_and_update();
                if rustix::io::ioctl_fionread(&pipe)? == 0 {
                    self.served.send_replace(ticket);
                }
                tokio::select! {
                    length = tokio::io::AsyncReadExt::read_buf(&mut pipe, &mut batch) => {
                        return io::Result::Ok((length? > 0).then_some((batch, pipe)));
                    }
                    _ = asked.changed() => {}
                }
            }
        });
        split(Box::pin(batches.fuse()).into_async_read(), on_line).await
    }
}

pub(crate) async fn read_whole(pipe: OwnedFd, into: &mut Vec<u8>) -> io::Result<()> {
    // `read_to_end` would zero all of the spare capacity again for each batch.
    futures::io::copy_buf(in_batches(pipe)?, into).await.map(drop)
}

pub(crate) async fn read_lines(pipe: OwnedFd, on_line: impl Fn(&str)) -> io::Result<()> {
    split(in_batches(pipe)?, on_line).await
}

async fn split(mut pipe: impl AsyncBufRead + Unpin, on_line: impl Fn(&str)) -> io::Result<()> {
    let (mut line, mut skipped) = (Vec::new(), 0);
    loop {
        line.clear();
        let length = (&mut pipe).take(LONGEST_LINE).read_until(b'\n', &mut line).await? as u64;
        let is_cut = length == LONGEST_LINE && !line.ends_with(b"\n");
        match (is_cut, skipped) {
            (true, _) => skipped += length,
            (false, 0) if length == 0 => return Ok(()),
            (false, 0) => on_line(String::from_utf8_lossy(&line).trim_end_matches(['\n', '\r'])),
            // None of it is shown, because a secret that is cut in two would not be masked.
            (false, _) => on_line(&format!("[{} bytes cut]", std::mem::take(&mut skipped) + length)),
        }
    }
}

fn in_batches(pipe: OwnedFd) -> io::Result<impl AsyncBufRead + Unpin> {
    rustix::io::ioctl_fionbio(&pipe, true)?;
    let batches = stream::try_unfold((pipe, false), |(pipe, is_trickling)| async move {
        if is_trickling {
            tokio::time::sleep(GATHERING_TIME).await;
        }
        let (batch, pipe) = next_batch(pipe).await?;
        let is_trickling = batch.len() < FULL_BYTES;
        io::Result::Ok((!batch.is_empty()).then_some((batch, (pipe, is_trickling))))
    });
    Ok(Box::pin(batches.fuse()).into_async_read())
}

/// The runtime watches the pipe only during this call. If it did so during a pause, every write would still wake it.
async fn next_batch(pipe: OwnedFd) -> io::Result<(Vec<u8>, OwnedFd)> {
    let (mut watched, mut batch) = (Receiver::from_owned_fd_unchecked(pipe)?, Vec::with_capacity(BATCH_BYTES));
    tokio::io::AsyncReadExt::read_buf(&mut watched, &mut batch).await?;
    Ok((batch, watched.into_nonblocking_fd()?))
}

#[cfg(test)]
mod tests {
    use std::cell::RefCell;
    use std::io::Write;

    use super::*;

    /// A pipe that gets each piece in a write of its own, and is then closed.
    fn pipe_of(pieces: Vec<Vec<u8>>) -> OwnedFd {
        let (reader, mut writer) = io::pipe().unwrap();
        std::thread::spawn(move || pieces.iter().for_each(|piece| writer.write_all(piece).unwrap()));
        reader.into()
    }

    #[tokio::test]
    async fn small_and_large_writes_arrive_whole_and_in_order() {
        let sizes = [1, 300, FULL_BYTES - 1, FULL_BYTES, 7, BATCH_BYTES, 5 * BATCH_BYTES + 1, 2];
        let pieces: Vec<_> = sizes.into_iter().zip(0..).map(|(size, byte)| vec![byte; size]).collect();
        let mut read = Vec::new();
        read_whole(pipe_of(pieces.clone()), &mut read).await.unwrap();
        assert!(read == pieces.concat());
    }

    #[tokio::test]
    async fn a_drain_has_passed_on_all_that_was_written_before_it() {
        let ((reader, mut writer), drain, count) = (io::pipe().unwrap(), Drain::default(), RefCell::new(0));
        let write = async {
            for written in 1..50 {
                writer.write_all(b"line\n").unwrap();
                drain.wait().await;
                assert_eq!(*count.borrow(), written);
            }
            drop(writer);
        };
        tokio::join!(write, drain.read_lines(reader.into(), |_| *count.borrow_mut() += 1)).1.unwrap();
    }

    #[tokio::test]
    async fn lines_span_batches_and_the_last_needs_no_end() {
        let (long, too_long) = ("é".repeat(BATCH_BYTES), "x".repeat(LONGEST_LINE as usize + 4));
        let pieces = ["fir", "st\r\n\n", &long, "\n", &too_long, "\nlast"];
        let lines = RefCell::new(Vec::new());
        let keep = |line: &str| lines.borrow_mut().push(line.to_owned());
        read_lines(pipe_of(pieces.map(Vec::from).into()), keep).await.unwrap();
        assert!(lines.into_inner() == ["first", "", &long, "[16777221 bytes cut]", "last"]);
    }
}
