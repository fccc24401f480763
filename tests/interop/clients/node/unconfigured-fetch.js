// Node's own `fetch`, with no proxy agent. Its arguments are a URL and a text.

const [url, text] = process.argv.slice(2);
const response = await fetch(url, {
  method: "POST",
  headers: { "Content-Type": "application/json" },
  body: JSON.stringify({ chat_id: 42, text }),
});
console.log(await response.text());
