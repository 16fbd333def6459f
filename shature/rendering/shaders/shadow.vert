#version 330
uniform mat4 matrix;
in vec3 position;

void main() {
    gl_Position = matrix * vec4(position, 1);
}
