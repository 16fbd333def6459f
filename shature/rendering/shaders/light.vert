#version 330
out vec2 screen;

void main() {  // one triangle that covers the screen
    screen = vec2(gl_VertexID & 1, gl_VertexID >> 1) * 4 - 1;
    gl_Position = vec4(screen, 0, 1);
}
