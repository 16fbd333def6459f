#version 330
uniform mat4 matrix;
in vec3 position, normal, tint;
in vec2 uv, seam;
out vec3 v_position, v_normal, v_tint;
out vec2 v_uv, v_seam;

void main() {
    v_position = position;
    v_normal = normal;
    v_tint = tint;
    v_uv = uv;
    v_seam = seam;
    gl_Position = matrix * vec4(position, 1);
}
