"""This project's bf16 layer, to show what fp8 gains."""

from contenders import tile

fp8_layer = tile.layer
