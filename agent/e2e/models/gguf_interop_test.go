//go:build interop

package models

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"strings"
)

// The tiny model is not trained: its weights are a table from each token to the next. The template
// ends a prompt with <|act|> or <|speak|>, and each starts a fixed reply. One attention head looks
// for the marker, so the answer tells whether the server kept the task that held it.
const (
	marker   = "MARKER"
	taskKept = " The task is in view."
	taskLost = " The task is lost."

	endOfTurn = "<|im_end|>"
	width     = 64 // of the embedding
)

// The dimensions of the embedding. Each token that has a successor gets one more, from firstState on.
const (
	always = iota
	ordinary
	isMarker
	sawMarker
	firstState
)

// GGUF's codes for the types of metadata, and of tokens.
const (
	ggufUint32, ggufInt32, ggufFloat32, ggufBool, ggufString, ggufArray uint32 = 4, 5, 6, 7, 8, 9
	normalToken, unknownToken, controlToken, addedToken, byteToken      int32  = 1, 2, 3, 4, 6
)

type vocabulary struct {
	tokens []string
	kinds  []int32
	scores []float32
	ids    map[string]int
}

func (v *vocabulary) add(kind int32, tokens ...string) {
	for _, token := range tokens {
		if _, known := v.ids[token]; !known {
			v.ids[token] = len(v.tokens)
			v.tokens, v.kinds, v.scores = append(v.tokens, token), append(v.kinds, kind), append(v.scores, float32(len(token)))
		}
	}
}

// addGroups adds every token that takes one character from each alphabet, and each start of one.
func (v *vocabulary) addGroups(start string, alphabets ...string) {
	for _, r := range alphabets[0] {
		if v.add(normalToken, start+string(r)); len(alphabets) > 1 {
			v.addGroups(start+string(r), alphabets[1:]...)
		}
	}
}

// newVocabulary has groups of letters, so that text takes about as many tokens as with a real model.
func newVocabulary(replies [][]string) *vocabulary {
	v := &vocabulary{ids: map[string]int{}}
	v.add(unknownToken, "<unk>")
	v.add(controlToken, "<s>", endOfTurn, "<|im_start|>")
	for b := range 256 {
		v.add(byteToken, fmt.Sprintf("<0x%02X>", b))
	}
	v.add(addedToken, marker)
	for _, reply := range replies {
		v.add(addedToken, reply...)
	}
	const lower = "abcdefghijklmnopqrstuvwxyz"
	visible := "▁" + lower + strings.ToUpper(lower) + "0123456789!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	v.addGroups("", visible, visible)
	v.addGroups("", lower, lower, lower)
	v.addGroups("▁", lower, lower, lower)
	return v
}

// A gguf is a model file in the making.
type gguf struct {
	head, index, data bytes.Buffer
	keys, tensors     uint64
}

func put(out *bytes.Buffer, values ...any) {
	for _, value := range values {
		if text, ok := value.(string); ok {
			put(out, uint64(len(text)), []byte(text))
		} else {
			binary.Write(out, binary.LittleEndian, value)
		}
	}
}

func pad(out *bytes.Buffer) { out.Write(make([]byte, -out.Len()&31)) }

func (g *gguf) key(name string, kind uint32, values ...any) {
	g.keys++
	put(&g.head, name, kind)
	put(&g.head, values...)
}

// tensor adds rows of width 32-bit floats. A single row is a vector.
func (g *gguf) tensor(name string, rows [][width]float32) {
	g.tensors++
	if len(rows) == 1 {
		put(&g.index, name+".weight", uint32(1), uint64(width))
	} else {
		put(&g.index, name+".weight", uint32(2), uint64(width), uint64(len(rows)))
	}
	put(&g.index, uint32(0), uint64(g.data.Len()))
	for _, row := range rows {
		put(&g.data, row[:])
	}
	pad(&g.data)
}

func (g *gguf) bytes() []byte {
	var file bytes.Buffer
	put(&file, []byte("GGUF"), uint32(3), g.tensors, g.keys, g.head.Bytes(), g.index.Bytes())
	pad(&file)
	return append(file.Bytes(), g.data.Bytes()...)
}

// tinyModel returns a model that reads notes.txt when a user has spoken, and otherwise answers.
func tinyModel(template string) []byte {
	replies := [][]string{
		{"<|act|>", "<tool_call>", "\n{\"name\": \"read_file\", \"arguments\": ", "{\"path\": \"notes.txt\"}}\n", "</tool_call>", endOfTurn},
		{"<|speak|>", "Read.", taskLost, endOfTurn},
		{taskKept, endOfTurn},
	}
	v, g := newVocabulary(replies), &gguf{}
	g.describe(v, template)

	const sure = 40 // a lead that no temperature overturns
	in, out := make([][width]float32, len(v.tokens)), make([][width]float32, len(v.tokens))
	dimension := map[int]int{v.ids[marker]: isMarker}
	for _, reply := range replies {
		for i, token := range reply[:len(reply)-1] {
			state := firstState + len(dimension)
			dimension[v.ids[token]], out[v.ids[reply[i+1]]][state] = state, sure
		}
	}
	for id := range in {
		in[id][always], in[id][max(dimension[id], ordinary)] = 1, 1
	}
	out[v.ids[endOfTurn]][ordinary], out[v.ids[endOfTurn]][isMarker] = sure, sure
	// taskKept wins only where taskLost is due and the head has seen the marker.
	out[v.ids[taskKept]][dimension[v.ids["Read."]]], out[v.ids[taskKept]][sawMarker] = 0.75*sure, 0.6*sure
	g.tensor("token_embd", in)
	g.tensor("output", out)

	cell := func(row, column int, weight float32) [][width]float32 {
		matrix := make([][width]float32, width)
		matrix[row][column] = weight
		return matrix
	}
	const steady = width - 2                // the dimension that the position hardly turns
	unit := float32(math.Sqrt(2.0 / width)) // undoes the normalisation of a row with two ones
	g.tensor("blk.0.attn_q", cell(steady, always, 16*unit))
	g.tensor("blk.0.attn_k", cell(steady, isMarker, 16*unit))
	g.tensor("blk.0.attn_v", cell(0, isMarker, unit))
	g.tensor("blk.0.attn_output", cell(sawMarker, 0, 1))
	for _, name := range []string{"gate", "up", "down"} {
		g.tensor("blk.0.ffn_"+name, cell(0, 0, 0))
	}
	var ones [width]float32
	for i := range ones {
		ones[i] = 1
	}
	for _, name := range []string{"blk.0.attn_norm", "blk.0.ffn_norm", "output_norm"} {
		g.tensor(name, [][width]float32{ones})
	}
	return g.bytes()
}

func (g *gguf) describe(v *vocabulary, template string) {
	g.key("general.architecture", ggufString, "llama")
	for name, n := range map[string]int{
		"general.file_type": 0, "llama.context_length": 32768, "llama.vocab_size": len(v.tokens),
		"llama.embedding_length": width, "llama.feed_forward_length": width, "llama.rope.dimension_count": width,
		"llama.block_count": 1, "llama.attention.head_count": 1, "llama.attention.head_count_kv": 1,
		"tokenizer.ggml.unknown_token_id": v.ids["<unk>"], "tokenizer.ggml.bos_token_id": v.ids["<s>"], "tokenizer.ggml.eos_token_id": v.ids[endOfTurn],
	} {
		g.key(name, ggufUint32, uint32(n))
	}
	g.key("llama.attention.layer_norm_rms_epsilon", ggufFloat32, float32(1e-6))
	g.key("llama.rope.freq_base", ggufFloat32, float32(1e9))
	g.key("tokenizer.ggml.model", ggufString, "llama")
	g.key("tokenizer.ggml.add_bos_token", ggufBool, false)
	g.key("tokenizer.ggml.add_space_prefix", ggufBool, false)
	g.key("tokenizer.chat_template", ggufString, template)
	count := uint64(len(v.tokens))
	g.key("tokenizer.ggml.scores", ggufArray, ggufFloat32, count, v.scores)
	g.key("tokenizer.ggml.token_type", ggufArray, ggufInt32, count, v.kinds)
	g.key("tokenizer.ggml.tokens", ggufArray, ggufString, count)
	for _, token := range v.tokens {
		put(&g.head, token)
	}
}
