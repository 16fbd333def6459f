#version 330
// Writes the G-buffer; light.frag shades it.
uniform sampler2D image;
uniform vec3 material;  // gloss, shininess, scatter
uniform float label;
uniform bool two_sided;
in vec3 v_position, v_normal, v_tint;
in vec2 v_uv, v_seam;
layout(location = 0) out vec4 color_gloss;
layout(location = 1) out vec4 normal_shininess;
layout(location = 2) out vec4 position_scatter;
layout(location = 3) out float labels;

void main() {
    vec2 stitch = exp(-v_seam * v_seam / 2.5e-6);
    vec3 color = pow(texture(image, v_uv).rgb, vec3(2.2)) * v_tint * (1 - 0.36 * max(stitch.x, stitch.y));
    color_gloss = vec4(color, material.x) * (gl_FrontFacing || two_sided ? 1.0 : 0.45);
    normal_shininess = vec4(normalize(v_normal + 1e-6), material.y);
    position_scatter = vec4(v_position, material.z);
    labels = label / 255;
}
