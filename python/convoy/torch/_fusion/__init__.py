"""convert(model, fuse=True). A module's forward (forward) has Dynamo capture its Python as a graph (capture, sizes).

The graph serves until something that the Python read has changed (structure, blind_spots).

Lowering (lower) knows nothing of that, so torch.compile can use it too. It studies what shares memory (aliases) and
which sizes vary (symbols), says each node in Convoy's terms (translate), and cuts the graph into regions (regions).
Each runs as one of Convoy's graphs (region), whose constants follow the weights (weights, watch). What needs gradients
has its batch norms replaced (training). Tensors are channels-last wherever the model cannot tell (layouts).
"""
