//! Model APIs: the tool calls in their answers, and what their requests tell.

pub mod answer;
pub mod request;

/// The shape of a model API's requests and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    OpenAiChat,
    OpenAiResponses,
    Gemini,
    BedrockConverse,
    /// The model's own format, inside Bedrock's frames when it is streamed.
    BedrockInvoke,
    Ollama,
}
