// A stdio server on the official SDK. Its argument is "reject" or "serve": what it does with a
// client that opens with the handshake.
import { createRequire } from "node:module";

const require = createRequire(process.env.PEERS + "/");
const { McpServer } = require("@modelcontextprotocol/server");
const { serveStdio } = require("@modelcontextprotocol/server/stdio");
const { z } = require("zod");

serveStdio(() => {
  const server = new McpServer({ name: "stateless", version: "1.0.0" });
  server.registerTool("double", { inputSchema: z.object({ n: z.number() }) }, ({ n }) => ({
    content: [{ type: "text", text: `twice is ${2 * n}` }],
  }));
  server.registerResource("note", "note://one", {}, (uri) => ({
    contents: [{ uri: uri.href, text: "the first note" }],
  }));
  server.registerPrompt("greet", { argsSchema: z.object({ who: z.string() }) }, ({ who }) => ({
    messages: [{ role: "user", content: { type: "text", text: `Greet ${who}` } }],
  }));
  return server;
}, { legacy: process.argv[2] });
