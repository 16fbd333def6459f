"""The Gradio app. It contains no image or model logic: every result comes from `shature`."""
