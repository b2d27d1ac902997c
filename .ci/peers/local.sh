#!/bin/sh
# The local model servers llama.cpp and Ollama, built for the processor alone.
. "$(dirname "$0")/common"

once llama conda llama 'llama.cpp=9222=cpu*'
once ollama conda ollama 'ollama=0.24.0=cpu*'
