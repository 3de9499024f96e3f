"""convert(model, fuse=True). At its first call a module is traced (trace), its graph is searched for chains that
one convolution can run (chains), and each chain is replaced (rewrite) by a fused layer (layer)."""
