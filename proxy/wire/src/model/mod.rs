//! Model APIs: the tool calls in their answers, and what their requests tell.

pub mod answer;
pub mod request;

/// Follows the prefix of an id that we made up for an item, so that a later request shows it.
const INVENTED: &str = "_0b10c4ed";

/// The shape of a model API's requests and answers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    Anthropic,
    OpenAiChat,
    OpenAiResponses,
    Gemini,
    GeminiInteractions,
    BedrockConverse,
    /// The model's own format, inside Bedrock's frames when it is streamed.
    BedrockInvoke,
    Ollama,
}
