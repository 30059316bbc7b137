//! Published names, which Tutti's launcher keeps for the ranks on its other hosts.

use tutti_error::{Result, ensure};
use tutti_pmi::{MAX_NAME, Message, escape, unescape};

use crate::connection::Connection;

pub(crate) fn publish(launcher: &mut Connection, service: &[u8], port: &[u8]) -> Result {
    let reply = launcher.ask(&request("publish_name", service).with("port", word(port)), "publish_result")?;
    ensure!(reply.succeeded(), Service, "{}", reply.text("msg"));
    Ok(())
}

pub(crate) fn unpublish(launcher: &mut Connection, service: &[u8]) -> Result {
    launcher.require(&request("unpublish_name", service), "unpublish_result")
}

pub(crate) fn look_up(launcher: &mut Connection, service: &[u8]) -> Result<Option<Vec<u8>>> {
    Ok(launcher.ask(&request("lookup_name", service), "lookup_result")?.get("port").map(unescape))
}

fn request(command: &str, service: &[u8]) -> Message {
    Message::new(command).with("service", word(service))
}

/// One byte over the limit shows the launcher that a name is too long, and keeps the line short.
fn word(name: &[u8]) -> String {
    escape(&name[..name.len().min(MAX_NAME + 1)])
}
