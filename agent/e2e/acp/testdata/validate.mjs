// validate.mjs PEERS SENT RECEIVED checks every line that the agent sent against the definition for
// its method in the ACP SDK's version 1 schema. RECEIVED tells which method a response belongs to.
import { readFileSync } from "node:fs";
import { createRequire } from "node:module";

const [peers, sent, received] = process.argv.slice(2);
const Ajv = createRequire(peers + "/")("ajv/dist/2020");
const schema = JSON.parse(readFileSync(peers + "/node_modules/@agentclientprotocol/sdk/schema/v1/schema.json"));
const ajv = new Ajv({ strict: false, validateFormats: false }).addSchema(schema, "acp");
const lines = (file) => readFileSync(file, "utf8").split("\n").filter(Boolean);

const methods = new Map();
for (const line of lines(received)) {
  try {
    const { id, method } = JSON.parse(line);
    if (method) methods.set(id, method);
  } catch {} // the tests send malformed lines too
}

function definition(method, isResponse) {
  return Object.keys(schema.$defs).find(
    (name) => schema.$defs[name]["x-method"] === method && name.endsWith("Response") === isResponse,
  );
}

for (const line of lines(sent)) {
  const message = JSON.parse(line);
  const [name, value] = message.method ? [definition(message.method, false), message.params]
    : message.error ? ["Error", message.error]
    : [definition(methods.get(message.id), true), message.result];
  if (!ajv.validate("acp#/anyOf/0", message) || !ajv.validate("acp#/$defs/" + name, value)) {
    console.log(`not a valid ${name}: ${line.slice(0, 500)}\n${ajv.errorsText().slice(0, 500)}`);
    process.exitCode = 1;
  }
}
console.log(`checked ${lines(sent).length} messages`);
