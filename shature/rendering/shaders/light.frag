#version 330
// Adds one distant light. RGB accumulates the person's radiance, and alpha the floor's occluded irradiance.
uniform sampler2D color_gloss, normal_shininess, position_scatter;
uniform sampler2DShadow shadow;
uniform mat4 to_shadow, from_screen;
uniform vec3 eye, direction, power;
uniform float bias;
in vec2 screen;
out vec4 light;

float sample_shadow(vec3 point) {
    vec3 position = (to_shadow * vec4(point, 1)).xyz;
    float visibility = texture(shadow, min(position * 0.5 + 0.5, 1.0));
    return max(abs(position.x), abs(position.y)) > 1 ? 1.0 : visibility;
}

void main() {
    ivec2 pixel = ivec2(gl_FragCoord.xy);
    vec4 surface = texelFetch(normal_shininess, pixel, 0);
    if (surface.w == 0) {
        vec4 far = from_screen * vec4(screen, 1, 1);
        vec3 ray = far.xyz / far.w - eye;
        float occlusion = ray.z < 0 ? 1 - sample_shadow(eye - ray * eye.z / ray.z) : 0.0;
        light = vec4(0, 0, 0, occlusion * max(direction.z, 0) * power.g);
        return;
    }
    vec4 color = texelFetch(color_gloss, pixel, 0), position = texelFetch(position_scatter, pixel, 0);
    vec3 normal = surface.xyz, view = normalize(eye - position.xyz);
    float facing = dot(normal, direction);
    vec3 jitter = fract(sin(dot(gl_FragCoord.xy + 9 * direction.xy, vec2(12.99, 78.23))) * vec3(4375, 2257, 1964)) - 0.5;
    float visibility = sample_shadow(position.xyz + bias * (normal + direction + 1.2 * jitter));

    vec3 wrap = 0.08 + position.w * vec3(0.22, 0.1, 0.07);
    vec3 diffuse = max(facing + wrap, 0) / (1 + wrap);
    vec3 bounce = 0.1 + position.w * vec3(0.16, 0.08, 0.06);  // indirect light in shadows
    float highlight = color.a * pow(max(dot(normal, normalize(direction + view)), 0), surface.w);
    float sheen = 0.07 * pow(max(1 - abs(dot(normal, view)), 0), 3);
    light = vec4(power * (color.rgb * diffuse * mix(bounce, vec3(1), visibility) + visibility * max(facing, 0) * (2 * highlight + sheen)), 0);
}
