//! What a caller gets while its calls are held.

use super::*;

const PING: &str = "event: ping\ndata: {\"type\":\"ping\"}\n\n";
const ASKING: &str = "tools.ask = ['exec']\n";

#[tokio::test]
async fn a_caller_sees_activity_only_when_the_model_shows_some() {
    let (pieces, model) = streaming().await;
    let proxy = in_front_of(&model).await;
    let mut caller = open(&proxy, "POST", "free", MESSAGES).await;
    let [begun, further] = ["toolu_2", "days"].map(|word| STREAM.find(word).unwrap());
    pieces.send(&STREAM[..begun]).unwrap();
    read_until(&mut caller, "eck both.").await;
    pieces.send(&STREAM[begun..further]).unwrap();
    assert!(!read_until(&mut caller, PING).await.contains("tool_use"));

    // One more may be due for a piece that came after the first was sent.
    let mut later = Vec::new();
    let _ = timeout(Duration::from_secs(3), caller.read_to_end(&mut later)).await;
    assert!(later.len() <= PING.len());

    pieces.send(&STREAM[further..]).unwrap();
    drop(pieces);
    let held = &STREAM[STREAM[..STREAM.find("toolu_1").unwrap()].rfind("event:").unwrap()..];
    assert!(read_rest(caller).await.ends_with(held));
}

#[tokio::test]
async fn a_caller_is_kept_alive_while_the_operator_decides() {
    let whole = include_str!("../../samples/streams/anthropic/parallel.json");
    for (body, content_type, signs) in [
        (STREAM, "text/event-stream", PING.repeat(3)),
        (whole, "application/json", "\r\n\r\n   ".into()),
    ] {
        let answer = Response::builder().header("content-type", content_type);
        let answer = answer.body(Full::new(Bytes::from(body))).unwrap();
        let model = Mock::start(move |_| ready(Some(answer.clone().map(BodyExt::boxed)))).await;
        let proxy = Proxy::start(&format!("{ASKING}{}", model.serving("openai"))).await;

        let mut caller = open(&proxy, "POST", "a", MESSAGES).await;
        assert!(!read_until(&mut caller, &signs).await.contains("tool_use"));
        proxy.decide("approve").await;
        let rest = read_rest(caller).await.replace(PING, "");
        assert!(rest.contains("toolu_1") && body.ends_with(rest.trim_start()), "{rest}");
    }
}
