// Reads one JSON string a line, and prints for each what the full parser makes of it, or false if
// it refuses. The shape is that of shape() in yaml_test.go.
const YAML = require("yaml");

function shape(node) {
  if (YAML.isMap(node)) return ["map", ...node.items.flatMap((pair) => [key(pair.key), shape(pair.value)])];
  if (YAML.isSeq(node)) return ["list", ...node.items.map(shape)];
  if (node === null) return null;
  if (!YAML.isScalar(node)) return ["other"];
  return node.type === "PLAIN" && /^(|~|null|Null|NULL)$/.test(node.value) ? null : node.value;
}

const key = (node) => (YAML.isScalar(node) ? node.value : ["other"]);

for (const line of require("fs").readFileSync(0, "utf8").trimEnd().split("\n")) {
  const document = YAML.parseDocument(JSON.parse(line), { schema: "failsafe", prettyErrors: false });
  console.log(JSON.stringify(document.errors.length === 0 && shape(document.contents)));
}
