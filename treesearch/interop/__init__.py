"""Other libraries' models, read and asked; and the exports to them, SQL, C and ONNX."""
